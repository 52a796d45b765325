"""Everything that changes how moto behaves. Patches last only while a sandbox is open."""
