from tilelab.cli import main

raise SystemExit(main())
