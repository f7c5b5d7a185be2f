import dataclasses
import json

import msgspec
import testtools

from placeable_plugin.core import errors
from placeable_plugin.core.admission.check import Ceilings
from placeable_plugin.core.model.affinity import Affinity
from placeable_plugin.core.model.hints import Choice
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.protocol import scheduler_calls, wire
from tests.unit.core.plain import DISPLACED, claim, hold, shape

CALL = calls.ListClaims(name="näme\0")


def serve(handle, payload=None):
    return wire.serve(calls.ListClaims, payload or wire.encode(CALL), handle)


class TestWire(testtools.TestCase):
    def test_a_call_declares_its_name_and_the_type_of_its_reply(self):
        @dataclasses.dataclass
        class CountAllHolds(wire.LedgerCall[int], name="count"):
            pass

        self.assertEqual(f"/placeable/v{wire.VERSION}/count", CountAllHolds.path())
        self.assertIs(int, CountAllHolds.reply_type)

    def test_only_a_write_with_a_fingerprint_creates_a_claim(self):
        write = calls.WriteClaim("id", "p", Ceilings(1, 1, 1))
        self.assertFalse(write.creates)
        self.assertTrue(dataclasses.replace(write, fingerprint="f").creates)

    def test_a_call_and_its_reply_arrive_as_they_were_sent(self):
        one = shape(tags=frozenset("ab"), affinity=Affinity(frozenset("c")))
        claims = [claim(one, holds=[hold(displaced=DISPLACED)])]
        status, reply = serve(lambda call: claims if call == CALL else [])
        self.assertEqual((200, claims), (status, wire.decode(CALL, reply)))

    def test_numbers_as_keys_arrive_as_numbers(self):
        call = scheduler_calls.DryRun("p", [], Choice(), {}, None, holds={1: ["h"]})
        received = []
        wire.serve(type(call), wire.encode(call), received.append)
        self.assertEqual([call], received)

    def test_an_error_arrives_with_all_of_its_fields(self):
        def refuse(call):
            raise errors.Error(507, "does_not_fit", "No.", True, shape=2)

        status, reply = serve(refuse)
        error = self.assertRaises(errors.Error, wire.decode, CALL, reply)
        self.assertEqual((507, "No."), (status, str(error)))
        body = {"code": 507, "reason": "does_not_fit", "message": "No."}
        self.assertEqual(body | {"transient": True, "shape": 2}, error.to_dict())

    def test_a_call_that_is_not_fully_understood_is_a_503_that_names_the_field(self):
        sent = msgspec.to_builtins(
            calls.WriteClaim("id", "p", Ceilings(1, 1, 1), shapes=[shape()])
        )
        sent["shapes"][0]["flavor"]["colour"] = "red"
        for kind, payload, named in (
            (calls.ListClaims, b'{"limit": "ten"}', "limit"),
            (calls.ListClaims, b'{"shared": true}', "shared"),
            (calls.WriteClaim, json.dumps(sent), "colour"),
            (None, b"{}", "name"),
        ):
            status, reply = wire.serve(kind, payload, self.fail)
            error = json.loads(reply)["error"]
            self.assertEqual((503, True), (status, error["transient"]))
            self.assertIn(named, error["message"])

    def test_a_fault_is_not_passed_off_as_a_refusal(self):
        self.assertRaises(ZeroDivisionError, serve, lambda call: 1 / 0)

    def test_an_answer_from_something_else_is_no_reply(self):
        for payload in (b"<html>", b"{}", b'{"result": 1}'):
            self.assertRaises(msgspec.DecodeError, wire.decode, CALL, payload)


class TestErrors(testtools.TestCase):
    def test_each_names_its_subject_and_only_an_outage_is_transient(self):
        for error, code, reason in (
            (errors.invalid("X is bad."), 400, "invalid_request"),
            (errors.not_found("Claim", "X"), 404, "not_found"),
            (errors.claim_ended("X"), 409, "claim_ended"),
            (errors.unavailable("X"), 503, "unavailable"),
        ):
            self.assertEqual((code, reason), (error.code, error.reason))
            self.assertIs(code == 503, error.transient)
            self.assertIn("X", error.message)

    def test_a_busy_claim_is_worth_another_try(self):
        expected = {"code": 409, "reason": "claim_busy", "transient": True}
        expected["message"] = "Other requests keep changing the claim."
        self.assertEqual(expected, errors.claim_busy().to_dict())
