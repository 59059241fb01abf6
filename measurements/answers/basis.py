from measurements.selection.basis import choose_basis, closest_to_training

__all__ = ["choose_basis", "closest_to_training"]
