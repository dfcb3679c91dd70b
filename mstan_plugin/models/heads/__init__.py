"""From moment maps and text to scored candidates."""
