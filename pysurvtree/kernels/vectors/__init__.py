"""Operations on plain arrays and on vectors in registers, which know nothing of survival data."""
