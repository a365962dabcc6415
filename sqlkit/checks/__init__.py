"""Define and evaluate data checks. A check is a query that returns the rows that break a rule.

Runs evaluate checks before they publish (the audit in write-audit-publish), and QA does on stored rows.
"""
