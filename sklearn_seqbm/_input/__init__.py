"""What users pass, turned into an alphabet, integer codes and offsets."""
