"""scikit-learn shells around the trainers. Import them from `edgeelm`."""
