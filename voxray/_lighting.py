"""`Lighting`: how surfaces within a volume are shaded."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from . import _checks
from ._camera import unit_vector

# From above, and from the left of the default camera. A light along the rays would cast no visible shadow.
_SHADOW_DIRECTION = unit_vector("direction", (-0.65, 0.25, -0.72))


@dataclass(frozen=True)
class Lighting:
    """A sample's colour becomes `color * (ambient + diffuse * |n.l|) + specular * |n.h| ** shininess`.

    `direction` is the way the light travels; None is along each ray or, with `shadows`, from above.
    `softness`, from 0 to 1, widens the light. `occlusion` dims the ambient light where little of it would
    arrive.
    """

    direction: Any = None
    _: KW_ONLY
    ambient: float = 0.25
    diffuse: float = 0.63
    specular: float = 0.12
    shininess: float = 24.0
    shadows: bool = False
    softness: float = 0.2
    occlusion: bool = False
    _description: tuple[Any, ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        limits = {"ambient": 100, "diffuse": 100, "specular": 100, "shininess": 10_000, "softness": 1}
        numbers = [
            _checks.number(name, getattr(self, name), low=0, high=high) for name, high in limits.items()
        ]
        flags = _checks.flag("shadows", self.shadows), _checks.flag("occlusion", self.occlusion)
        direction = _SHADOW_DIRECTION
        if self.direction is not None:
            direction = unit_vector("direction", self.direction)
            object.__setattr__(self, "direction", tuple(map(float, self.direction)))
        object.__setattr__(
            self, "_description", (self.direction is not None or self.shadows, direction, *numbers, *flags)
        )
