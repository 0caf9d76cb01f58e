"""Every chart as one call. Each returns a Matplotlib figure; `savefig` writes PNG, SVG or PDF."""

from brazo.simulation.reports.arm_charts import arms, beliefs, kl
from brazo.simulation.reports.learning_charts import posteriors, pull_shares
from brazo.simulation.reports.regret_charts import best_share, regret, regret_by_arm, spread

__all__ = [
    "arms",
    "beliefs",
    "best_share",
    "kl",
    "posteriors",
    "pull_shares",
    "regret",
    "regret_by_arm",
    "spread",
]
