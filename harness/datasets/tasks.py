"""The data of an imported bundle: folders for each of its tasks."""

from pathlib import Path

from harness.datasets import Dataset
from harness.execution.programs import Task
from harness.execution.trees import Tree, scan


class TaskFolders(Dataset, kw_only=True):
    tasks: tuple[Task, ...]

    def files(self) -> list[Tree]:
        """What is scored as it runs has seen the scorer too, so a change there needs a rerun."""
        folders = []
        for task in self.tasks:
            folders += [task.input, task.ingestion]
            folders.append(task.reference if task.meets_labels else None)
            folders.append(task.scorer if task.ingestion_during_scoring else None)
        return [scan(folder) for folder in folders]

    def secrets(self) -> list[Path]:
        return [Path(folder) for task in self.tasks for folder in task.folders.values()]

    def private_extras(self) -> list[str]:
        return []

    def public_files(self) -> dict[str, Path | bytes]:
        return {}
