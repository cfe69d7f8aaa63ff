"""Call run() in run.py with the paths of the inputs and of the output."""

from harness.archive import Archive
from harness.datasets import Dataset
from harness.execution.job import Call, Job, Stage, Zip
from harness.runners import Runner, driven, inputs, paths
from harness.sandbox import Limits


class FunctionRunner(Runner, frozen=True):
    def entries(self, dataset: Dataset) -> tuple[str, ...]:
        return ("run.py",)

    def job(self, zip: Zip, listing: Archive, dataset: Dataset, limits: Limits) -> Job:
        names = [
            name.partition(".")[0].replace("-", "_") + "_file" for name in dataset.inputs
        ]
        if names[-1:] == ["Xtest_file"]:
            names[-1] = "test_data_file"
        stage = Stage(
            name="run",
            processes=driven(self, "run.py", "run", "paths", *paths(self, dataset)),
            limits=limits,
            call=Call(f"run({', '.join([*names, 'pred_file'])}) in run.py"),
            files=inputs(dataset),
        )
        return Job(
            zip=zip,
            stages=(stage,),
            output=f"work/{self.output}",
            forbidden=self.forbidden,
        )

    def call(self, dataset: Dataset) -> str:
        return f"run {dataset.inputs}"

    def ingestion(self, dataset: Dataset, limits: Limits) -> dict[str, object]:
        return {
            "inputs": dataset.inputs,
            "output": self.output,
            "forbidden": self.forbidden,
            "seconds": limits.seconds,
        }
