extension Page {
  static let style: String = """
    :root { --page: #f4f6f9; --card: #fff; --ink: #17212e; --soft: #566373; --line: #d8dee7;
      --accent: #0b62d6; --on-accent: #fff; --good: #14753c; --bad: #b92b21; }
    @media (prefers-color-scheme: dark) {
      :root { --page: #10151c; --card: #1a222d; --ink: #e9eef5; --soft: #9daaba; --line: #313d4c;
        --accent: #6fb1ff; --on-accent: #08182c; --good: #62d68f; --bad: #ff9187; }
    }
    * { box-sizing: border-box; margin: 0; }
    [hidden] { display: none !important; }
    body { background: var(--page); color: var(--ink); font: 1rem/1.45 system-ui, sans-serif; }
    main { max-width: 42rem; margin: auto; padding: clamp(1.25rem, 6vw, 3.5rem) 1rem 2rem; }
    .brand { color: var(--accent); font-weight: 700; letter-spacing: .02em; }
    h1 { font-size: clamp(1.4rem, 5vw, 1.9rem); line-height: 1.25; overflow-wrap: anywhere; }
    #drop { margin-top: 1.25rem; padding: 2rem 1rem; text-align: center; background: var(--card);
      border: 2px dashed var(--line); border-radius: 1rem; }
    .dragging #drop { border-color: var(--accent); border-style: solid; }
    svg { width: 2.5rem; fill: none; stroke: var(--accent); stroke-width: 1.7; stroke-linecap: round;
      stroke-linejoin: round; }
    .hint { color: var(--soft); }
    @media (pointer: coarse) { .hint { display: none; } }
    .choices { display: flex; flex-wrap: wrap; gap: .6rem; justify-content: center; margin-top: 1rem; }
    button, .button { flex: none; display: inline-flex; align-items: center; justify-content: center;
      min-height: 2.75rem; padding: 0 1rem; border: 1px solid var(--line); border-radius: .6rem;
      background: var(--card); color: var(--ink); font: inherit; font-weight: 600; text-decoration: none;
      cursor: pointer; }
    button:hover, .button:hover { border-color: var(--accent); }
    .primary { background: var(--accent); border-color: var(--accent); color: var(--on-accent); }
    :focus-visible { outline: 3px solid var(--accent); outline-offset: 2px; }
    #bar { display: flex; gap: 1rem; align-items: center; justify-content: space-between;
      min-height: 2.75rem; margin: 1rem 0 .6rem; }
    #summary { color: var(--soft); outline: none; overflow-wrap: anywhere; }
    ul { padding: 0; list-style: none; background: var(--card); border: 1px solid var(--line);
      border-radius: 1rem; }
    ul:empty { display: none; }
    li { display: flex; gap: .9rem; align-items: center; padding: .75rem 1rem;
      content-visibility: auto; contain-intrinsic-size: auto 2.75rem; }
    li + li { border-top: 1px solid var(--line); }
    .text { flex: 1; min-width: 0; }
    .name { display: block; font-weight: 600; text-align: left; overflow-wrap: anywhere; }
    .detail { display: block; color: var(--soft); font-size: .875rem; font-variant-numeric: tabular-nums;
      overflow-wrap: anywhere; }
    .sent .detail { color: var(--good); }
    .failed .detail { color: var(--bad); }
    progress { display: block; width: 100%; height: .4rem; margin-top: .4rem; appearance: none; border: 0;
      border-radius: 1rem; overflow: hidden; background: var(--line); }
    progress::-webkit-progress-bar { background: var(--line); }
    progress::-webkit-progress-value { background: var(--accent); }
    progress::-moz-progress-bar { background: var(--accent); }
    @media (max-width: 30rem) {
      #drop { padding: 1rem; }
      .choices { flex-direction: column; margin-top: .5rem; }
      li { gap: .6rem; padding: .7rem .8rem; font-size: .9375rem; }
      li button, li .button { padding: 0 .7rem; font-size: .875rem; }
      .detail { font-size: .8125rem; }
    }
    footer { margin-top: 1.5rem; color: var(--soft); font-size: .8125rem; text-align: center; }
    """
}
