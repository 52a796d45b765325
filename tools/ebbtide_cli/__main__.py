from ebbtide_cli.main import main

main(prog_name="ebbtide")
