version: 2
updates:
  # An update of a bundled package also needs `npm run bundle` on its branch, as CI will say.
  - package-ecosystem: npm
    directory: /
    schedule:
      interval: weekly
    cooldown:
      default-days: 2
    groups:
      minor-and-patch:
        update-types: [minor, patch]
    ignore:
      # These must go on working on Node 20, and with ts-jest and typescript-eslint.
      - dependency-name: '@types/node'
        update-types: [version-update:semver-major]
      - dependency-name: fast-check
        update-types: [version-update:semver-major]
      - dependency-name: typescript
        update-types: [version-update:semver-major, version-update:semver-minor]

  - package-ecosystem: github-actions
    directory: /
    schedule:
      interval: weekly
    cooldown:
      default-days: 2
    groups:
      minor-and-patch:
        update-types: [minor, patch]
