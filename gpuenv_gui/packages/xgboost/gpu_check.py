"""XGBoost from 1.0: one tree learns a step exactly."""

import json
from typing import Dict

import numpy
import xgboost
from gpu_checks.checks import compare
from gpu_checks.operations import NotOffered, WrongDevice


def compute(kind: str, module: str) -> str:
    release = int(xgboost.__version__.split(".")[0])
    if release < 1:
        raise NotOffered
    placement: Dict[str, str] = {"tree_method": "hist"}
    if kind == "GPU":
        placement.update({"device": "cuda"} if release >= 2 else {"tree_method": "gpu_hist"})
    inputs = numpy.array([[row % 8, row % 3] for row in range(256)], dtype="float32")
    labels = numpy.where(inputs[:, 0] < 4, -1.0, 3.0)
    data = xgboost.DMatrix(inputs, label=labels)
    booster = xgboost.train({"max_depth": 1, "eta": 1, "lambda": 0, **placement}, data, num_boost_round=1)
    # From 2.0 it goes on with the CPU, after a warning, where it finds no GPU.
    device = json.loads(booster.save_config())["learner"]["generic_param"].get("device", "cuda")
    if kind == "GPU" and not device.startswith("cuda"):
        raise WrongDevice("CPU")
    compare(booster.predict(data).tolist(), labels.tolist(), 0.01)
    return "tree"
