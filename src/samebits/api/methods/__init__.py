"""One declaration of each public method. A method names its distribution and passes its arguments to the executor."""

from samebits.api.methods.basic import BasicMethods
from samebits.api.methods.continuous import ContinuousMethods
from samebits.api.methods.discrete import DiscreteMethods
from samebits.api.methods.multivariate import MultivariateMethods


class DistributionMethods[KindT: str, ArrayT](
    BasicMethods[KindT, ArrayT],
    ContinuousMethods[KindT, ArrayT],
    DiscreteMethods[KindT, ArrayT],
    MultivariateMethods[KindT, ArrayT],
):
    """The methods that eager, lazy and keyed draws share."""
