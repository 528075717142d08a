"""The plot of each type of model or result."""

from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.assessment.groups import GroupAssessment
from pysurvtree.assessment.result import Assessment
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.display import curves, forest_plots, regression_plots, selection_plot
from pysurvtree.display.additive_plot import plot_effects
from pysurvtree.display.assessment_plot import plot_assessment
from pysurvtree.display.dependence_plot import plot_dependence
from pysurvtree.display.explanation_plot import plot_explanation
from pysurvtree.display.stability_plot import plot_stability
from pysurvtree.display.tree_plot import plot_tree
from pysurvtree.engine.explanation import Explanation
from pysurvtree.estimator.door import Adapters
from pysurvtree.forest.dependence import PartialDependence
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.minimal_depth import MinimalDepth
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.metrics.calibration import Calibration
from pysurvtree.nonparametric.cause_curves import CauseCurves
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox
from pysurvtree.regression.effects import Effect
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.proportionality import Proportionality
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.pruning import PruningPath
from pysurvtree.tree.selection import Candidates
from pysurvtree.tree.stability import Stability

ADAPTERS: Adapters = {
    FittedTree: plot_tree,
    FittedForest: forest_plots.plot_forest,
    FittedBlend: forest_plots.plot_forest,
    FittedAdditive: plot_effects,
    Explanation: plot_explanation,
    OutOfBag: forest_plots.plot_error_path,
    KaplanMeier: curves.plot_kaplan_meier,
    CauseCurves: curves.plot_cause_curves,
    Calibration: forest_plots.plot_calibration,
    Candidates: selection_plot.plot_selection,
    PruningPath: selection_plot.plot_pruning,
    FittedGroups: curves.plot_groups,
    GroupAssessment: curves.plot_judged_groups,
    Stability: plot_stability,
    MinimalDepth: forest_plots.plot_minimal_depth,
    PartialDependence: plot_dependence,
    FittedRegression: regression_plots.plot_hazard_ratios,
    FittedCauseSpecificCox: regression_plots.plot_causes,
    Effect: regression_plots.plot_effect,
    Proportionality: regression_plots.plot_proportionality,
    Assessment: plot_assessment,
}
