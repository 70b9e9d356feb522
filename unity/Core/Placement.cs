using System.Collections.Generic;
using System.Linq;

namespace Benchctl.Core
{
    /// <summary>Where a model's layers run, in the shape of a profile. Sentis gives no time for a layer.</summary>
    static class Placement
    {
        public static JsonObject Describe(IList<PlacedLayer> layers)
        {
            if (layers == null) return null;
            var nodes = new JsonObject();
            foreach (var place in layers.GroupBy(layer => layer.OnCpu ? "CPU" : "GPU"))
            {
                var kinds = new JsonObject();
                foreach (var kind in place.GroupBy(layer => layer.Kind)) kinds.Add(kind.Key, kind.Count());
                nodes.Add(place.Key, kinds);
            }
            // An interlude starts where the CPU needs what the GPU computed, and ends where the GPU takes over again.
            var interludes = new List<List<string>>();
            var open = new List<string>();
            foreach (var layer in layers)
            {
                if (layer.OnCpu)
                {
                    if (layer.ReadsGpu) open.Add(layer.Kind);
                    continue;
                }
                if (open.Count > 0) interludes.Add(open);
                open = new List<string>();
                // A layer on the GPU that waits for a download is an interlude by itself.
                if (layer.ReadsGpu) interludes.Add(new List<string> { layer.Kind });
            }
            return new JsonObject { { "operators", new JsonObject() }, { "calls", layers.Count }, { "nodes", nodes }, { "interludes", interludes } };
        }
    }
}
