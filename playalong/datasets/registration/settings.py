"""The tuned numbers of registration, which a route saves. Levels are of 255."""

from dataclasses import dataclass

from playalong.core.settings import Settings


@dataclass(frozen=True)
class ShotSettings(Settings):
    opening_frames: int = 10_000
    """Searched for the opening: minutes of introduction, and still quick to decode."""
    most_shots: int = 30
    """Tried against the opening, since each takes up to a second."""
    working_side: int = 640
    """Pixels. Enough to place a screen that fills a quarter of the picture."""
    thumbnail_side: int = 24
    """At which cuts are seen: walls show, and sprites hardly do."""
    cut_level: int = 28
    """A thumbnail's change that is more than noise or a slow fade."""
    cut_share: float = 0.12
    """Fraction of a thumbnail that changes at a cut. Sprites and overlays cover less."""
    moved_level: int = 48
    """A pixel's change that compression does not make."""
    full_contrast: float = 0.6
    """If a frame has less than this fraction of the opening's contrast, the two levels above shrink
    in proportion."""
    least_contrast: float = 0.2
    """They shrink no further, or a blank frame's noise would be movement."""
    shot_frames: int = 15
    """In a shot's median: enough for sprites to have moved off their places."""
    shortest_shot: int = 4
    """Frames. Less, before a cut, is a flash or a stale frame."""


@dataclass(frozen=True)
class PlacementSettings(Settings):
    coarse_side: int = 52
    """Pixels at which every scale is tried, which is the slow part."""
    fine_side: int = 104
    """Pixels at which a box is refined. More would match compression noise."""
    scale_step: float = 1.07
    """Between scales: refinement closes half of such a gap."""
    shares: tuple[float, float] = (0.24, 1.4)
    """The screen's least and greatest size, as fractions of the frame: from an inset to a crop."""
    least_longer_share: float = 0.45
    """A box that is smaller both ways matches by chance."""
    stretch: tuple[float, float] = (0.6, 2.5)
    """The least and greatest stretch of the game's aspect ratio. Atari is often shown at 16:9."""
    most_cropped: float = 0.22
    """Fraction of the screen that may be cropped on any side: about one score line."""
    least_visible: float = 0.5
    """Fraction of the screen that must be visible. A smaller part can correlate by chance."""
    edge_blur: float = 0.8
    """Pixels, against dithering."""
    edge_floor: float = 8
    """Added before the square root, which would otherwise magnify noise."""
    guesses: int = 4
    """Number of the coarse search's best guesses that are refined. The right one rarely ranks
    lower."""
    finest_step: float = 0.125
    """Fine pixels: a quarter of a game's pixel."""
    most_rounds: int = 30
    """The most rounds of refinement. A true match settles in fewer."""


@dataclass(frozen=True)
class ColourSettings(Settings):
    blur: float = 1.5
    """Pixels, so that a slight misplacement or dithering does not pair wrong colours."""
    colour_bin: int = 32
    """Levels within which colours share a weight, so that small things count too."""
    grey_spread: float = 12
    """Between channels: what compression adds to a grey picture."""
    ridge: float = 0.08
    """The pull towards a plain reordering, so that colours that the opening lacks stay sane."""
    outlier: float = 0.05
    """A colour error above this fraction of the full range is an overlay, or a sprite that
    moved."""
    rounds: int = 5
    """Rounds of reweighting. After this many the fit no longer moves."""
    faded: float = 0.76
    """Contrast or saturation below this fraction of the game's is restored before the colour fit,
    whose ridge penalty would resist it."""
    same_hues: float = 0.8
    """The correlation of hues above which weak colour is a fade, and not another palette."""
    deeply_faded: float = 0.5
    """Below this fraction of the game's saturation a video is faded, and not in another palette. So
    `similar_hues` is evidence enough."""
    similar_hues: float = 0.5
    least_saturation: float = 0.3
    """Below this fraction of the game's saturation, a video is read as grey. Compression has by
    then erased the colours of sprites."""


@dataclass(frozen=True)
class LikenessSettings(Settings):
    """For telling a later screen of this game from another game. They only word a refusal."""

    tile: tuple[int, int] = (5, 20)
    """How many fit across and down the screen: each holds a score, a logo or a row of lives."""
    slack: tuple[float, float] = (0.0125, 0.05)
    """How far a tile may shift across and down, as fractions of the screen. Emulators add padding
    above and below."""
    detail: float = 6
    """The mean slope, both ways, of a tile that is more than a wall or a stripe."""
    alike: float = 0.9
    """The correlation of a tile with itself after compression."""
    tint: float = 16
    """The mean difference in levels beyond which it is another thing of the same shape."""


@dataclass(frozen=True)
class PlainSettings(Settings):
    side: int = 32
    """At which pictures are compared."""
    seeds: int = 24
    """Starts tried, so that one has much the video's terrain."""
    alike: float = 25
    """The mean difference, of 255, from the nearest start. Other terrain gives up to half that."""
    related: float = 0.3
    """The least correlation with some start. Two nearly blank screens differ little in the mean."""
    same: float = 0.95
    """With this correlation with the first start, no others are drawn."""
    border: int = 30
    """A pixel this far from the corner's colour is not border."""
    filled: float = 0.3
    """A row or column is inside the border if this fraction of it differs from the border's
    colour."""


@dataclass(frozen=True)
class RegistrationSettings(Settings):
    sure: float = 0.8
    """The edge correlation that ends the search for the opening."""
    enough: float = 0.68
    """The least that is accepted. Other games and other rooms score about 0.5."""
    near_best: float = 0.05
    """An earlier shot within this of the best is preferred, so that no play is lost."""
    plenty_of_frames: int = 12_000
    """A longer video is thinned towards this many, which bounds the time to plan a route."""
    lowest_framerate: float = 15
    """But not below the rate at which agents act."""
    recolours: bool = True
    """Whether the video's colours are mapped onto the game's."""
    shots: ShotSettings = ShotSettings()
    placement: PlacementSettings = PlacementSettings()
    colour: ColourSettings = ColourSettings()
    likeness: LikenessSettings = LikenessSettings()
    plain: PlainSettings = PlainSettings()
