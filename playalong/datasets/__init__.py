"""Video in and out: decoding, resampling, cropping, registration, caching and encoding."""
