import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import {defineConfig} from 'eslint/config';
import typescript from 'typescript-eslint';

const markup = 'Text from clusters and users must stay text.';

export default defineConfig({
  files: ['**/*.{ts,tsx}'],
  extends: [js.configs.recommended, typescript.configs.strictTypeChecked],
  languageOptions: {parserOptions: {projectService: true}},
  plugins: {'react-hooks': hooks},
  rules: {
    'react-hooks/rules-of-hooks': 'error',
    'react-hooks/exhaustive-deps': 'error',
    '@typescript-eslint/explicit-module-boundary-types': 'error',
    '@typescript-eslint/no-confusing-void-expression': ['error', {ignoreArrowShorthand: true}],
    '@typescript-eslint/restrict-template-expressions': ['error', {allowNumber: true}],
    'no-restricted-syntax': [
      'error',
      {selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]', message: markup},
      {selector: 'MemberExpression[property.name=/^(innerHTML|outerHTML|insertAdjacentHTML)$/]', message: markup},
    ],
  },
});
