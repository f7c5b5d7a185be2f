import testtools

from placeable_plugin.core.uuids import is_uuid

ID = "5a4db0c5-0000-4000-8000-00000000000a"


class TestIsUuid(testtools.TestCase):
    def test_an_id_may_be_in_either_case(self):
        self.assertEqual([True, True], [is_uuid(ID), is_uuid(ID.upper())])

    def test_any_other_spelling_is_a_name(self):
        names = [ID.replace("-", ""), f"{{{ID}}}", f"{ID}\n", ID[:-1], ""]
        self.assertEqual([], list(filter(is_uuid, names)))
