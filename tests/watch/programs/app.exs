defmodule Native do
  def init(path), do: :erlang.load_nif(path, 0)
  def load(_library, _model), do: :erlang.nif_error(:not_loaded)
end

[nif, library, model] = Enum.map(System.argv(), &String.to_charlist/1)
:ok = Native.init(nif)
:ok = Native.load(library, model)
