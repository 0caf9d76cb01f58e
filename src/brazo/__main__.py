from brazo.cli.main import main

raise SystemExit(main())
