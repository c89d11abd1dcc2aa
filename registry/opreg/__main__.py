from opreg.cli import main

main(prog_name="opreg")
