"""
Searches and pipelines
======================

Everyday scikit-learn work: tuning, comparing models, and using them as steps.
"""

# %%
# A grid search over hidden sizes
# -------------------------------
import os

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_seqbm import HMMSequenceModel, NGramSequenceModel, RTRBMSequenceModel
from sklearn_seqbm.datasets import load_monosyllables, load_place_names
from sklearn_seqbm.metrics import neg_perplexity_scorer

STEP = 30 if os.environ.get("SEQBM_QUICK") else 1
words = load_monosyllables().data[::STEP]
# The list is alphabetical, so the folds must be shuffled.
options = {"cv": KFold(3, shuffle=True, random_state=0), "scoring": neg_perplexity_scorer}

sizes = [8, 16, 32, 64, 128]
results = (
    GridSearchCV(RTRBMSequenceModel(random_state=0), {"n_hidden": sizes}, refit=False, **options)
    .fit(words)
    .cv_results_
)
_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.errorbar(sizes, -results["mean_test_score"], results["std_test_score"], marker="o")
ax.set_xscale("log", base=2)
ax.set_xticks(sizes, sizes)
ax.set(xlabel="Hidden units", ylabel="Held-out perplexity")
plt.show()

# %%
# One search over all the sequence models
# ---------------------------------------
grid = [
    {"model": [NGramSequenceModel()], "model__order": [2, 3, 4]},
    {"model": [HMMSequenceModel(max_iter=30, random_state=0)], "model__n_states": [7, 20]},
    {"model": [RTRBMSequenceModel(random_state=0)], "model__n_hidden": [64]},
]
results = (
    GridSearchCV(Pipeline([("model", NGramSequenceModel())]), grid, refit=False, **options)
    .fit(words)
    .cv_results_
)
for parameters, score in zip(results["params"], results["mean_test_score"], strict=True):
    model, size = parameters.values()
    print(f"{type(model).__name__:20} {size:3}  perplexity {-score:.2f}")

# %%
# ``transform`` feeds another estimator
# -------------------------------------
# The RTRBM never sees the countries, yet its hidden activities tell them apart.
names, countries = (column[::STEP] for column in load_place_names(return_X_y=True))
encoder = RTRBMSequenceModel(64, random_state=0)
train, test, y_train, y_test = train_test_split(names, countries, random_state=0)
pipeline = make_pipeline(encoder, StandardScaler(), LogisticRegression(max_iter=2000))
print(f"Accuracy from the name: {pipeline.fit(train, y_train).score(test, y_test):.3f}")

# %%
# A text column beside numeric ones
# ---------------------------------
table = pd.DataFrame({"name": names})
table["length"] = table["name"].str.len()
table["vowel share"] = table["name"].str.count("[aeiou]") / np.maximum(table["length"], 1)
columns = ColumnTransformer([("text", encoder, "name")], remainder="passthrough")
pipeline = make_pipeline(columns, StandardScaler(), LogisticRegression(max_iter=2000))
train, test = train_test_split(table, random_state=0)
print(f"With two numeric columns: {pipeline.fit(train, y_train).score(test, y_test):.3f}")
