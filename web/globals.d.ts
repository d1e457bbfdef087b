// The report has uPlot as a script of its own, before ours.
declare const uPlot: typeof import("uplot");
