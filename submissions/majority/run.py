"""The baseline to beat: give every document the commonest training label. A tie goes to class 0."""


def run(Xtrain_file: str, Ytrain_file: str, test_data_file: str, pred_file: str) -> None:
    with open(Ytrain_file, encoding="utf-8-sig") as lines:
        labels = [float(line) for line in lines if line.strip()]
    majority = 1 if labels.count(1) > labels.count(0) else 0
    with (
        open(test_data_file, encoding="utf-8-sig") as rows,
        open(pred_file, "w") as predictions,
    ):
        predictions.writelines(f"{majority}\n" for row in rows if row.strip())
