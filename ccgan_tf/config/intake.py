"""How a run turns image files into 8-bit pictures. It is fitted once, and stored with the run."""

import dataclasses

Range = tuple[float, float]  # The values that become black and white.


@dataclasses.dataclass(frozen=True)
class Intake:
    """The defaults suit ordinary photos.

    Attributes:
        integer_range: For files of more than 8 bits; None is all of 0 to 65535.
        float_range: For files of floats; None is 0 to 1, or to a file's own greatest value.
        ground: The grey that lies under transparent pixels.
        version: The format version of the run's start. Version 1 takes no orientation from XMP,
            and tells pictures apart, and holds them out, by their resized pixels.
    """

    integer_range: Range | None = None
    float_range: Range | None = None
    ground: int = 255
    version: int = 2

    def __post_init__(self) -> None:
        for name in "integer_range", "float_range":  # JSON gives lists.
            object.__setattr__(self, name, getattr(self, name) and tuple(getattr(self, name)))


ORDINARY = Intake()
