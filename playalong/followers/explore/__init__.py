"""Go-Explore (Ecoffet et al., 2021) along a route."""
