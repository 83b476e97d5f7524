"""The HTML report: one file that says how good a model is, how that is known, and where it fits.

`evidence` reads the rows, a module for each section works out what it shows, and `report/templates` lays it out.
"""

from edgeelm.report.page.document import write_report

__all__ = ["write_report"]
