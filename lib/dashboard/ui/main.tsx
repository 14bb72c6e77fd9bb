import 'uplot/dist/uPlot.min.css';
import './styles/base.css';
import './styles/components.css';
import './styles/pages.css';
import { render } from 'preact';
import { App } from './app.js';

render(<App />, document.getElementById('app')!);
