"""The report on each type of model or result."""

from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.assessment.result import Assessment
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.display.assessment_report import assessment_findings
from pysurvtree.display.blend_report import additive_findings, blend_findings
from pysurvtree.display.forest_report import forest_findings
from pysurvtree.display.regression_report import cause_specific_findings, regression_findings
from pysurvtree.display.tree_report import groups_findings, treatment_findings, tree_findings
from pysurvtree.estimator.door import Adapters
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree

ADAPTERS: Adapters = {
    FittedTree: tree_findings,
    FittedGroups: groups_findings,
    FittedTreatmentTree: treatment_findings,
    FittedForest: forest_findings,
    FittedAdditive: additive_findings,
    FittedBlend: blend_findings,
    FittedRegression: regression_findings,
    FittedCauseSpecificCox: cause_specific_findings,
    Assessment: assessment_findings,
}
