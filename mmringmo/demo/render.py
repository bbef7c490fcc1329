"""Drawing synthetic aerial-like scenes, with their land cover and their objects."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw

COVER = {
    'field': (126, 150, 78),
    'forest': (42, 86, 48),
    'water': (38, 78, 112),
    'bare': (176, 156, 120),
    'road': (96, 96, 100),
    'building': (186, 94, 72),
}
FIELD, FOREST, WATER, BARE, ROAD, BUILDING = range(len(COVER))

_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_HALF_PLANE = [(1, 0), (0.8, 0.14), (0.3, 0.14), (-0.2, 1), (-0.4, 1), (-0.2, 0.14), (-0.7, 0.12)]
_HALF_PLANE += [(-0.9, 0.45), (-1, 0.45), (-1, 0)]
_BOX = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
# Name -> outline in the square [-1, 1]^2, width over length, colour.
OBJECTS = {
    'plane': (
        np.array(_HALF_PLANE + [(x, -y) for x, y in _HALF_PLANE[::-1]]),
        0.8,
        (238, 238, 242),
    ),
    'ship': (np.array([(1, 0), (0.6, 1), (-1, 0.9), (-1, -0.9), (0.6, -1)]), 0.38, (226, 190, 96)),
    'tank': (np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1), 1.0, (176, 200, 214)),
}


@dataclass(frozen=True)
class Kind:
    ground: int
    patches: int  # the cover of the patches on that ground
    roads: int = 0
    buildings: int = 0
    objects: tuple[str, ...] = ()


KINDS = {
    'farmland': Kind(FIELD, BARE, roads=1, buildings=1),
    'woodland': Kind(FOREST, FIELD),
    'village': Kind(FIELD, FOREST, roads=2, buildings=6),
    'harbour': Kind(WATER, BARE, objects=('ship',) * 3),
    'airfield': Kind(BARE, FIELD, roads=2, objects=('plane',) * 3),
    'depot': Kind(BARE, WATER, roads=1, buildings=1, objects=('tank',) * 3),
}


@dataclass
class Object:
    name: str
    outline: np.ndarray  # (points, 2)
    corners: np.ndarray  # (4, 2), its rotated box


@dataclass
class Scene:
    """A layout, which `photograph` turns into pixels."""

    rng: np.random.Generator
    size: int
    cover: np.ndarray = field(init=False)
    objects: list[Object] = field(default_factory=list)
    taken: list[tuple[np.ndarray, float]] = field(default_factory=list)  # centres and radii

    def lay_out(self, kind: Kind) -> 'Scene':
        self.cover = np.where(self._noise(4) > 0.5, kind.patches, kind.ground).astype(np.uint8)
        for _ in range(kind.roads):
            centre = self.rng.uniform(0.15, 0.85, 2) * self.size
            self._fill(self._place(_BOX, centre, (2 * self.size, self.rng.uniform(3, 5))), ROAD)
        for name in kind.objects:
            self.add_object(name)
        self.add_buildings(kind.buildings)
        return self

    def add_object(self, name: str) -> None:
        outline, aspect, _ = OBJECTS[name]
        radius = self.rng.uniform(14, 21) if aspect < 1 else self.rng.uniform(10, 16)
        if (centre := self._free_spot(1.2 * radius)) is not None:
            points = self._place(np.vstack([outline, _BOX]), centre, (radius, radius * aspect))
            self.objects.append(Object(name, points[:-4], points[-4:]))

    def add_buildings(self, count: int) -> None:
        for half_sides in self.rng.uniform(6, 11, (count, 2)):
            if (centre := self._free_spot(float(np.hypot(*half_sides)))) is not None:
                self._fill(self._place(_BOX, centre, half_sides), BUILDING)

    def photograph(self) -> np.ndarray:
        """(size, size, 3) RGB. Each call has its own light, tints and grain."""
        colours = np.array(list(COVER.values())) + self.rng.normal(0, 7, (len(COVER), 3))
        furrows = np.sin(np.indices(self.cover.shape).T @ self.rng.uniform(-1, 1, 2))
        shade = 5 * self._noise(12) + 7 * furrows * (self.cover == FIELD)
        shade += 16 * self._noise(self.size // 3) * (self.cover == FOREST)
        shade -= 35 * (np.roll(self.cover, (2, 2), (0, 1)) == BUILDING) * (self.cover != BUILDING)
        image = Image.fromarray(_to_bytes(colours[self.cover] + shade[..., None]))
        draw = ImageDraw.Draw(image)
        for item in self.objects:
            draw.polygon((item.outline + 1).ravel().tolist(), fill=(40, 44, 50))
            draw.polygon((item.outline - 0.5).ravel().tolist(), fill=OBJECTS[item.name][2])
        pixels = np.asarray(image) * self.rng.uniform(0.85, 1.12)
        return _to_bytes(pixels + self.rng.normal(0, 3, pixels.shape))

    def _noise(self, cells: int) -> np.ndarray:
        coarse = Image.fromarray(self.rng.standard_normal((cells, cells), np.float32))
        return np.asarray(coarse.resize((self.size, self.size), Image.Resampling.BICUBIC))

    def _free_spot(self, radius: float) -> np.ndarray | None:
        for centre in self.rng.uniform(radius, self.size - radius, (20, 2)):
            if all(np.hypot(*(centre - other)) > radius + reach for other, reach in self.taken):
                self.taken.append((centre, radius))
                return centre
        return None

    def _place(self, points: np.ndarray, centre: np.ndarray, scale: object) -> np.ndarray:
        angle = self.rng.uniform(0, 2 * np.pi)
        turn = np.array([(np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))])
        return (points * np.asarray(scale)) @ turn + centre

    def _fill(self, polygon: np.ndarray, cover: int) -> None:
        layer = Image.fromarray(self.cover)
        ImageDraw.Draw(layer).polygon(polygon.ravel().tolist(), fill=cover)
        self.cover = np.array(layer)


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    return pixels.clip(0, 255).astype(np.uint8)
