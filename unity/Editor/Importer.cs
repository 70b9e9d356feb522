using System;
using System.IO;
using System.Text.RegularExpressions;
using Benchctl.Core;
using Benchctl.Runtime;
using Unity.InferenceEngine;
using UnityEditor;

namespace Benchctl.Editor
{
    /// <summary>Turns the models that `benchctl stage` left in the project into those that a player loads.</summary>
    public static class Importer
    {
        public const string Home = "Assets/Benchctl";
        const string Built = Home + "/Resources/" + SentisEngine.Folder;

        /// <summary>The names of the files that an import writes. Any other file in that folder is the user's.</summary>
        static readonly Regex MadeHere = new Regex("^([0-9a-f]{12}-(plain|weights-f16|weights-u8)\\.sentis|" + SentisEngine.Manifest + "\\.json)$");

        [MenuItem("Tools/benchctl/Import staged models")]
        public static void Import()
        {
            const string list = Home + "/staged.json";
            if (!File.Exists(list)) throw new InvalidOperationException("no plan is staged in this project; run `benchctl stage`");
            var staged = (JsonObject)Json.Read(File.ReadAllText(list));
            Directory.CreateDirectory(Built);
            foreach (var file in Directory.GetFiles(Built))
            {
                if (MadeHere.IsMatch(Path.GetFileName(file))) File.Delete(file);
            }
            AssetDatabase.Refresh(ImportAssetOptions.ForceSynchronousImport);

            var models = new JsonObject();
            foreach (var entry in staged.Get<JsonObject>("models")) models.Add(entry.Key, Convert(entry.Key, (JsonObject)entry.Value));
            var sentis = UnityEditor.PackageManager.PackageInfo.FindForAssembly(typeof(Worker).Assembly).version;
            File.WriteAllText(Built + "/" + SentisEngine.Manifest + ".json", Json.Write(new JsonObject { { "sentis", sentis }, { "models", models } }));
            AssetDatabase.Refresh(ImportAssetOptions.ForceSynchronousImport);
        }

        static JsonObject Convert(string name, JsonObject staged)
        {
            var model = Load(name, Home + "/Models/" + staged.Get<string>("file"));
            var quantize = (string)staged.Find("quantize");
            if (quantize != null) ModelQuantizer.QuantizeWeights(Quantization(quantize), ref model);

            // What is timed is the file that a game would ship, so it is saved, and has to load again.
            var asset = Path.GetFileNameWithoutExtension(staged.Get<string>("file")) + "-" + (quantize ?? "plain");
            var path = Built + "/" + asset + ".sentis";
            ModelWriter.Save(path, model);
            AssetDatabase.ImportAsset(path, ImportAssetOptions.ForceSynchronousImport);
            Load(name, path);
            return new JsonObject
            {
                { "asset", asset }, { "source", staged.Get<string>("source") }, { "quantize", quantize }, { "bytes", new FileInfo(path).Length },
            };
        }

        static Model Load(string name, string path)
        {
            var asset = AssetDatabase.LoadAssetAtPath<ModelAsset>(path);
            var model = asset == null ? null : ModelLoader.Load(asset);
            if (model == null) throw new InvalidOperationException("Sentis could not import " + name + " from " + path + "; its errors are above");
            return model;
        }

        static QuantizationType Quantization(string name)
        {
            if (name == "weights-f16") return QuantizationType.Float16;
            if (name == "weights-u8") return QuantizationType.Uint8;
            throw new NotSupportedException("this package does not know the quantization `" + name + "`");
        }
    }
}
