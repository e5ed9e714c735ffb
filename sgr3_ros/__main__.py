from sgr3_ros.cli.main import main

raise SystemExit(main())
