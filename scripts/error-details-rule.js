// An ESLint rule that keeps core's `ErrorDetails` true. The constructor's own type cannot, since a plugin may
// throw any code with any details.
import ts from "typescript";

/** The declared `details` of each code, from the source or the build of core. */
function tableOf(program) {
  const checker = program.getTypeChecker();
  const file = program.getSourceFiles().find(({ fileName }) => /\/error-codes\.(d\.)?ts$/.test(fileName));
  const table = checker.tryGetMemberInModuleExports("ErrorDetails", checker.getSymbolAtLocation(file));
  return checker.getDeclaredTypeOfSymbol(table);
}

export const errorDetailsRule = {
  create(context) {
    const { program, getTypeAtLocation } = context.sourceCode.parserServices;
    const checker = program.getTypeChecker();
    const memberOf = (type, name) =>
      type.getProperty(name) && checker.getTypeOfSymbol(type.getProperty(name));

    function problemWith(code, details) {
      if (!code.isStringLiteral()) {
        const isPassedOn = details.flags & ts.TypeFlags.Unknown;
        return isPassedOn
          ? undefined
          : "Give the code a literal type, or pass on the details that came with it.";
      }
      const declared = memberOf(tableOf(program), code.value);
      if (!declared) return `Add ${code.value} to ErrorDetails.`;
      if (!checker.isTypeAssignableTo(details, declared))
        return `The details of ${code.value} must be ${checker.typeToString(declared)}.`;
    }

    return {
      'NewExpression[callee.name="LongshoreError"]'(node) {
        const [code, , options] = node.arguments.map((argument) => getTypeAtLocation(argument));
        const details = (options && memberOf(options, "details")) ?? checker.getUndefinedType();
        const codes = code.isUnion() ? code.types : [code];
        const isOpen = codes.some((type) => !type.isStringLiteral());
        for (const type of isOpen ? [checker.getStringType()] : codes) {
          const message = problemWith(type, details);
          if (message) context.report({ node, message });
        }
      },
    };
  },
};
