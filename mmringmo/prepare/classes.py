"""The benchmarks' classes, in the order that checkpoints and the paper's tables use."""

from collections.abc import Iterable, Sequence

from mmringmo.errors import UserError
from mmringmo.names import name_key


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(','))


UCM = _names("""
    agricultural, airplane, baseballdiamond, beach, buildings, chaparral, denseresidential, forest,
    freeway, golfcourse, harbor, intersection, mediumresidential, mobilehomepark, overpass,
    parkinglot, river, runway, sparseresidential, storagetanks, tenniscourt""")
AID = _names("""
    Airport, BareLand, BaseballField, Beach, Bridge, Center, Church, Commercial, DenseResidential,
    Desert, Farmland, Forest, Industrial, Meadow, MediumResidential, Mountain, Park, Parking,
    Playground, Pond, Port, RailwayStation, Resort, River, School, SparseResidential, Square,
    Stadium, StorageTanks, Viaduct""")
RESISC45 = _names("""
    airplane, airport, baseball_diamond, basketball_court, beach, bridge, chaparral, church,
    circular_farmland, cloud, commercial_area, dense_residential, desert, forest, freeway,
    golf_course, ground_track_field, harbor, industrial_area, intersection, island, lake, meadow,
    medium_residential, mobile_home_park, mountain, overpass, palace, parking_lot, railway,
    railway_station, rectangular_farmland, river, roundabout, runway, sea_ice, ship, snowberg,
    sparse_residential, stadium, storage_tank, tennis_court, terrace, thermal_power_station,
    wetland""")
DIOR = _names("""
    airplane, airport, baseballfield, basketballcourt, bridge, chimney, dam,
    Expressway-Service-area, Expressway-toll-station, golffield, groundtrackfield, harbor,
    overpass, ship, stadium, storagetank, tenniscourt, trainstation, vehicle, windmill""")
FAIR1M = _names("""
    Boeing737, Boeing747, Boeing777, Boeing787, C919, A220, A321, A330, A350, ARJ21,
    other-airplane, Passenger Ship, Motorboat, Fishing Boat, Tugboat, Engineering Ship,
    Liquid Cargo Ship, Dry Cargo Ship, Warship, other-ship, Small Car, Bus, Cargo Truck,
    Dump Truck, Van, Trailer, Tractor, Excavator, Truck Tractor, other-vehicle, Basketball Court,
    Tennis Court, Football Field, Baseball Field, Intersection, Roundabout, Bridge""")
ISAID = {
    'background': [0, 0, 0],
    'ship': [0, 0, 63],
    'storage tank': [0, 63, 63],
    'baseball diamond': [0, 63, 0],
    'tennis court': [0, 63, 127],
    'basketball court': [0, 63, 191],
    'ground track field': [0, 63, 255],
    'bridge': [0, 127, 63],
    'large vehicle': [0, 127, 127],
    'small vehicle': [0, 0, 127],
    'helicopter': [0, 0, 191],
    'swimming pool': [0, 0, 255],
    'roundabout': [0, 191, 127],
    'soccer ball field': [0, 127, 191],
    'plane': [0, 127, 255],
    'harbor': [0, 100, 155],
}
POTSDAM = {
    'impervious surface': [255, 255, 255],
    'building': [0, 0, 255],
    'low vegetation': [0, 255, 255],
    'tree': [0, 255, 0],
    'car': [255, 255, 0],
    'clutter': [255, 0, 0],
}


class ClassIndex:
    """Label numbers by name, in any spelling."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = list(classes)
        self._labels = {name_key(name): label for label, name in enumerate(classes)}
        if len(self._labels) < len(classes) or '' in self._labels:
            raise UserError(f'the classes {self.classes} hold an empty name or one name twice')

    @classmethod
    def of(cls, names: Iterable[str]) -> 'ClassIndex':
        """The classes among `names` in alphabetical order, each in its first spelling."""
        spellings: dict[str, str] = {}
        for name in dict.fromkeys(names):
            spellings.setdefault(name_key(name), name)
        return cls([spellings[key] for key in sorted(spellings)])

    def __contains__(self, name: str) -> bool:
        return name_key(name) in self._labels

    def label(self, name: str, where: object) -> int:
        if name not in self:
            raise UserError(
                f'{where} has the unknown class {name!r}: correct it to one of '
                f'{", ".join(self.classes)}'
            )
        return self._labels[name_key(name)]
