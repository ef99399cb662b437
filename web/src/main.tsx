import { render } from 'preact';
import './components';
import { App } from './shell/App';
import { enableScrollRestoration } from './shell/pageScroll';

enableScrollRestoration();
render(<App />, document.body);
