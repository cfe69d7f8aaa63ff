"""Inputs that are folders, or files that have no rows, such as images and arrays."""

from harness.datasets import Dataset
from harness.errors import UsageError


class Folders(Dataset):
    def _no_rows(self) -> UsageError:
        return UsageError(
            "The inputs of this phase are not tables, so no trial can be cut from them."
        )
