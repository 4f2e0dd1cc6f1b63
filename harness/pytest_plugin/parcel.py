"""What travels with a test's report. A remote worker shares no disk with the controller."""

import msgspec

from harness.records.model import VerifyRecord, VerifyResult

ATTRIBUTE = "harness_parcel"  # of the report; JSON text, which any plugin can serialise


class Parcel(msgspec.Struct, frozen=True):
    results: list[VerifyResult]
    files: dict[str, bytes]  # saved cases and scripts, by name
    planned: VerifyRecord | None  # in each worker's first parcel: the controller collects nothing
