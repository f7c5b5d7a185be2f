"""Whatever they are given, the readers of shapes and hints accept it or say why not."""

import contextlib
import json
import pathlib

import fixtures
import msgspec
import testtools
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from placeable_plugin.api import validation
from placeable_plugin.api.schemas.dry_run import DRY_RUN
from placeable_plugin.api.schemas.field import MAX_INT
from placeable_plugin.api.schemas.hint import HINTS
from placeable_plugin.api.schemas.shape import AFFINITY, CLAIM_SHAPE
from placeable_plugin.client import shapes, shapes_file
from placeable_plugin.client.exceptions import InvalidShape
from placeable_plugin.core import durations, errors
from placeable_plugin.core.model.hints import Hints

seeded = settings(max_examples=150, derandomize=True, database=None, deadline=None)

KEYS = list(CLAIM_SHAPE["properties"])
RULES = list(AFFINITY)
TEXT = st.text(st.characters() | st.sampled_from("\0\ud800 ,/=9"), max_size=6)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["size", *RULES]) | TEXT, inner, max_size=2)
    ),
    max_leaves=4,
)
NUMBER = st.integers(1, MAX_INT)
#: Some look like a number, a flag or nothing, and must stay text.
WORD = st.sampled_from(["010", "no", "1e3", "null", "a=b", "a b"]) | st.text(
    st.characters(categories=["L", "N"]), min_size=1, max_size=6
)
WORDS = st.lists(WORD, min_size=1, max_size=3)
_OPTIONAL = {
    "count": NUMBER,
    **dict.fromkeys(("availability_zone", "image", "server_group"), WORD),
    **dict.fromkeys(("boot_from_volume", "spread"), st.booleans()),
    "tags": WORDS,
    "affinity": st.dictionaries(st.sampled_from(RULES[1:]), WORDS, min_size=1),
}
_RAW = {"cpus": NUMBER, "memory": NUMBER}
_DISKS = st.lists(st.builds(dict, size=st.integers(1, 9999)), min_size=1, max_size=3)
SHAPE = st.one_of(
    st.fixed_dictionaries(required, optional=_OPTIONAL)
    for required in (
        {"flavor": WORD},
        _RAW | {"disk": NUMBER},
        _RAW | {"disk_spec": _DISKS},
    )
)
SPOILT = st.builds(lambda s, k, v: s | {k: v}, SHAPE, st.sampled_from(KEYS), JSON)
YAML_PARTS = [
    *("- ", ": ", "\n", "  ", "? ", "[", "]", "{", "}", ",", '"', "---", "|", "\t"),
    *("&a ", "*a", "<<", "\\U99999999", "\0", "shapes", "count", "tags", "1"),
    *(f"!!{tag} " for tag in ("int", "bool", "map", "set", "timestamp", "binary")),
]


def read_by_the_api(shape):
    (read,) = validation.validate({"shapes": [shape]}, DRY_RUN)["shapes"]
    validation.check_shapes([read], "shapes")
    return read


class TestApi(testtools.TestCase):
    def assert_clear(self, error):
        self.assertEqual(400, error.code)
        self.assertLess(len(msgspec.json.encode(error.message)), 1000)

    @seeded
    @given(SHAPE)
    def test_a_number_may_be_given_as_digits(self, shape):
        spelt = {k: str(v) if type(v) is int else v for k, v in shape.items()}
        self.assertEqual(shape, read_by_the_api(spelt))

    @seeded
    @given(SHAPE, st.sampled_from(KEYS), JSON)
    def test_a_shape_is_usable_or_its_wrong_field_is_named(self, shape, key, value):
        try:
            read = read_by_the_api(shape | {key: value})
        except errors.Error as error:
            self.assert_clear(error)
            self.assertIn(key, error.message)
            self.assertIn("shapes[0]", error.message)
        else:
            msgspec.convert(
                msgspec.json.decode(msgspec.json.encode(read)), shapes.Shape
            )
            for name in read.keys() & {"cpus", "memory", "disk", "count"}:
                self.assertIn(read[name], range(name != "disk", MAX_INT + 1))

    @seeded
    @given(st.sampled_from(RULES), st.lists(WORD | JSON, max_size=3))
    def test_a_hint_and_a_shape_take_the_same_tags(self, rule, tags):
        hint = {f"placeable:{rule}": tags}
        try:
            read_by_the_api({"flavor": "1", "affinity": {rule: tags}})
        except errors.Error:
            error = self.assertRaises(errors.Error, validation.validate, hint, HINTS)
            self.assert_clear(error)
        else:
            read = Hints.read(validation.validate(hint, HINTS))
            self.assertEqual(set(tags), getattr(read.affinity, rule))

    @seeded
    @given(
        st.sampled_from(["hold", "claim"]) | TEXT,
        st.lists(st.uuids().map(str) | st.just("None") | JSON, max_size=2),
    )
    def test_a_hint_makes_its_choice_or_is_refused(self, name, values):
        try:
            valid = validation.validate({f"placeable:{name}": values}, HINTS)
        except errors.Error as error:
            self.assert_clear(error)
        else:
            (value,) = values
            chosen = getattr(Hints.read(valid).choice, name)
            self.assertEqual(value.lower() if name == "hold" else value, chosen)


class TestClient(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.path = pathlib.Path(self.useFixture(fixtures.TempDir()).path, "s.yaml")

    def read(self, text):
        self.path.write_text(text)
        return [shape for _, shape in shapes_file.read(str(self.path))]

    @seeded
    @given(SHAPE)
    def test_a_shape_reads_back_from_an_option_from_yaml_and_from_json(self, shape):
        self.assertEqual(shape, shapes.from_text(shapes.to_text(shape), "here"))
        for dump in (json.dumps, yaml.safe_dump):
            self.assertEqual([shape], self.read(dump([shape])))

    @seeded
    @given(
        SPOILT.map(json.dumps)
        | st.lists(st.sampled_from(YAML_PARTS), max_size=12).map("".join)
    )
    @example("[" * 5000)
    @example("count: !!bool 1")
    @example("count: !!timestamp 1")
    @example("!!map 1")
    @example('flavor: "\\U99999999"')
    @example(json.dumps({"count": ["a"] * 5000}))
    def test_any_file_is_read_or_refused_by_its_name(self, text):
        try:
            msgspec.convert(self.read(text), list[shapes.Shape])
        except InvalidShape as error:
            self.assertTrue(str(error).startswith(str(self.path)), error)
            self.assertLess(len(str(error)), 1000)

    @seeded
    @given(st.lists(st.sampled_from([*KEYS, *"=,.1G"]) | TEXT).map("".join))
    def test_any_option_is_read_or_refused(self, text):
        with contextlib.suppress(InvalidShape):
            msgspec.convert(shapes.from_text(text, "here"), shapes.Shape)

    @seeded
    @given(st.lists(st.integers(1, 999), min_size=4, max_size=4))
    def test_the_parts_of_a_duration_add_up(self, counts):
        days, hours, minutes, seconds = counts
        self.assertEqual(
            ((days * 24 + hours) * 60 + minutes) * 60 + seconds,
            durations.parse(f"{days}d {hours}h{minutes} min {seconds}s"),
        )
