// A `throw` here would never run: Node checks that the importer's names are exported before it evaluates any module.
// It resolves specifiers before that, as bundlers do, and the error quotes the one that it cannot find.
import "the build of longshore. It was installed from git with install scripts off, so it was never built. Install its tarball, which needs no scripts (`npm run tarball` in a clone makes it), or install again without --ignore-scripts.";
