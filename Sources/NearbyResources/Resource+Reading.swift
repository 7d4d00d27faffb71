import FoundationEssentials

extension Resource {
  /// Passes the content of a stream or a text to `sink`, in order, for a transport that does not use the
  /// engine. A stream can be read only once.
  package func readStream(into sink: (Data) async throws -> Void) async throws {
    try await stream?.read(into: sink)
  }
}
