from robotlab.cli import main

# A process pool imports the main module again, under another name.
if __name__ == "__main__":
    main()
