"""The report on each type of model or result."""

from pysurvtree.assessment.result import Assessment
from pysurvtree.display.assessment_report import assessment_findings
from pysurvtree.display.partition_reports import forest_findings, tree_findings
from pysurvtree.display.regression_report import cause_specific_findings, regression_findings
from pysurvtree.estimator.door import Adapters
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.tree.fitted import FittedTree

ADAPTERS: Adapters = {
    FittedTree: tree_findings,
    FittedForest: forest_findings,
    FittedRegression: regression_findings,
    FittedCauseSpecificCox: cause_specific_findings,
    Assessment: assessment_findings,
}
