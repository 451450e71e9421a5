"""Status, reports and exports."""
