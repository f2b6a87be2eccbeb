"""The health of each sensor: has it gone silent, or left the neighbours that it followed?"""
