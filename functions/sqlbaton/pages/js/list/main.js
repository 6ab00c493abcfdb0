// Starts the list of runs, which needs this script only to update itself and to copy commands.

import { keepCurrent } from "../common/live.js";
import { handleCopyButtons } from "../common/parts.js";

handleCopyButtons();
keepCurrent();
