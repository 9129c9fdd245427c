// Streamlit builds a chart anew whenever its data change, which drops the viewer's zoom. This carries it over.
if (!window.abcoreZooms) {
  const zooms = (window.abcoreZooms = new Map());
  const adopted = new WeakSet();

  const adopt = (chart) => {
    if (adopted.has(chart) || !chart.on || !chart.layout?.uirevision || !window.Plotly) return;
    adopted.add(chart);
    const key = chart.layout.uirevision;
    const zoom = { ...zooms.get(key) };
    chart.on("plotly_relayout", (change) => {
      const kept = { ...zooms.get(key) };
      for (const axis of ["xaxis", "yaxis"]) {
        if (change[`${axis}.autorange`]) delete kept[`${axis}.range`];
        else if (`${axis}.range[0]` in change) kept[`${axis}.range`] = [...chart.layout[axis].range];
      }
      zooms.set(key, kept);
    });
    if (Object.keys(zoom).length) setTimeout(() => window.Plotly.relayout(chart, zoom), 50);
  };

  const look = () => document.querySelectorAll(".js-plotly-plot").forEach(adopt);
  new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
}
