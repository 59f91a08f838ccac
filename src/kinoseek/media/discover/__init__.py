"""Find the footage in folders as they come off cards, phones, recorders and editors' drives.

Importing this package loads no decoder.
"""

from kinoseek.media.discover.results import Companion, Found, Known, Reason, Role, Survey
from kinoseek.media.discover.surveying import canonical, survey

__all__ = ["Companion", "Found", "Known", "Reason", "Role", "Survey", "canonical", "survey"]
