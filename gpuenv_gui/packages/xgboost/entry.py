"""XGBoost's entry."""

from gpuenv_gui.packages.entries import Package


class Entry(Package):
    distributions = r"xgboost(-cpu|-cu1\d)?"
    import_name = "xgboost"
