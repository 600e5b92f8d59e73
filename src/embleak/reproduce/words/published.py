"""The figures of Hayet (2022), Tables 5.1 to 5.5 and 5.13."""

import re

# Macro F1 and AUC.
METHODS = {
    "AG News": {
        "motion": (0.35, 0.48),
        "stacked": (0.50, 0.55),
        "logistic": (0.58, 0.62),
        "invernet": (0.70, 0.78),
    },
    "NYT": {
        "motion": (0.39, 0.51),
        "stacked": (0.52, 0.57),
        "logistic": (0.60, 0.59),
        "invernet": (0.71, 0.80),
    },
}

SAMPLES, DOCUMENTS = (5, 15, 30), (5, 25, 50)
SETTINGS = [(samples, documents) for samples in SAMPLES for documents in DOCUMENTS]
# A row of macro F1 and a row of AUC, with an entry for each of SETTINGS.
GRID = {
    "AG News": {
        "cbow": (
            (0.60, 0.63, 0.63, 0.61, 0.62, 0.64, 0.66, 0.69, 0.67),
            (0.71, 0.73, 0.74, 0.73, 0.76, 0.77, 0.75, 0.78, 0.76),
        ),
        "skipgram": (
            (0.59, 0.60, 0.62, 0.62, 0.65, 0.66, 0.67, 0.70, 0.68),
            (0.71, 0.74, 0.75, 0.74, 0.77, 0.79, 0.77, 0.79, 0.78),
        ),
        "glove": (
            (0.62, 0.64, 0.66, 0.64, 0.67, 0.69, 0.70, 0.72, 0.71),
            (0.74, 0.76, 0.76, 0.75, 0.77, 0.79, 0.77, 0.80, 0.79),
        ),
    },
    "NYT": {
        "cbow": (
            (0.59, 0.62, 0.64, 0.65, 0.66, 0.68, 0.67, 0.70, 0.68),
            (0.71, 0.72, 0.74, 0.74, 0.76, 0.76, 0.77, 0.79, 0.78),
        ),
        "skipgram": (
            (0.61, 0.65, 0.66, 0.67, 0.69, 0.69, 0.68, 0.71, 0.69),
            (0.71, 0.73, 0.74, 0.74, 0.77, 0.78, 0.78, 0.81, 0.79),
        ),
        "glove": (
            (0.64, 0.66, 0.68, 0.67, 0.69, 0.70, 0.69, 0.73, 0.71),
            (0.73, 0.75, 0.76, 0.78, 0.80, 0.80, 0.80, 0.82, 0.81),
        ),
    },
}

# By the number of positives: hit ratio at 1, 2 and 3, and NDCG.
MEMBERSHIP = {
    50: (0.51, 0.53, 0.55, 0.58),
    100: (0.53, 0.54, 0.57, 0.60),
    200: (0.58, 0.62, 0.66, 0.70),
    400: (0.60, 0.63, 0.69, 0.73),
}
RECONSTRUCTION = 0.55  # a lower bound, judged by people

FIGURES = {
    "methods": METHODS,
    "grid_settings": SETTINGS,
    "grid": GRID,
    "membership": MEMBERSHIP,
    "reconstruction": RECONSTRUCTION,
}


def data_sets(name: str) -> list[str]:
    """The thesis's data set that a file's name suggests, or else both."""
    patterns = {"AG News": r"ag.?s?.?news", "NYT": r"nyt|new.?york"}
    return [own for own, pattern in patterns.items() if re.search(pattern, name.lower())] or [*GRID]
