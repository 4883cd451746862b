// Jest takes the end of one concurrent test for the end of them all, and then refuses the others' `import()`.
module.exports = async (globalConfig, config, environment, runtime, ...rest) => {
  runtime.leaveTestCode = () => {};
  const { default: circus } = await import('jest-circus/runner');
  return circus.default(globalConfig, config, environment, runtime, ...rest);
};
