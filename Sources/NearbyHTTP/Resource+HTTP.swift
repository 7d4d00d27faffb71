import FoundationEssentials
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources
import NearbyWire

extension Resource {
  /// How long a server may send nothing before the fetch fails.
  private static let stallLimit: Duration = .seconds(60)

  /// Fetches an HTTP or HTTPS URL on this device, and lends the result to `body` as a resource.
  ///
  /// ```swift
  /// try await Resource.fetching("https://example.com/map.pdf") { map in
  ///   try await session.send(map, to: peer)
  /// }
  /// ```
  ///
  /// The bytes are kept in a temporary file, so a send can resume and several peers can share one fetch. The
  /// file is removed when `body` ends. Redirects are followed, though never from HTTPS to HTTP, and the
  /// system's certificate authorities and proxy variables apply. Cancelling the task stops the fetch and
  /// throws `CancellationError`.
  ///
  /// - Parameters:
  ///   - url: The URL to fetch.
  ///   - name: The file's name on the receiver; by default the last part of the URL's path.
  ///   - folder: The folder for the temporary file; by default `$TMPDIR`, or else `/var/tmp`.
  ///   - progress: Called with the number of bytes fetched so far. It must not block its thread.
  ///   - body: The closure that uses the resource.
  /// - Throws: `NearbyError.Code.invalidArgument` for a URL of another kind, `.sourceUnreadable` if the
  ///   fetch fails, `.noSpace` or `.storage` if the file cannot be written, and whatever `body` throws.
  public static func fetching<Value>(
    _ url: String, named name: String? = nil, in folder: LocalPath? = nil,
    progress: @escaping @Sendable (Int64) -> Void = { _ in },
    isolation: isolated (any Actor)? = #isolation, _ body: (Resource) async throws -> Value
  ) async throws -> Value {
    guard let parts = URLComponents(string: url), let host = parts.host,
      ["http", "https"].contains(parts.scheme?.lowercased())
    else { throw NearbyError(.invalidArgument, "a resource can be fetched only from an http or https URL") }
    // A URL's password and query stay out of messages.
    let source: String = printable(host + parts.path)
    let spool: Spool = try await explainingFailure(fetching: source) { try Spool(in: folder) }
    let outcome: Result<Value, any Error>
    do {
      try await explainingFailure(fetching: source) { try await fetch(url, into: spool, progress: progress) }
      outcome = .success(try await body(.file(at: spool.path, named: name ?? Self.name(in: parts.path))))
    } catch {
      outcome = .failure(error)
    }
    await onBlockingThreads { spool.remove() }
    return try outcome.get()
  }

  private static func fetch(_ url: String, into spool: Spool, progress: @escaping @Sendable (Int64) -> Void)
    async throws
  {
    var call = HTTPCall(url, stall: stallLimit)
    call.receive = { progress(try spool.append($0)) }
    let status: Int = try await HTTPClient(.web).perform(call).status
    guard status == 200 else { throw NearbyError(.sourceUnreadable, "the server answered HTTP \(status)") }
  }

  private static func name(in path: String) -> String {
    let last: Substring = path.split(separator: "/").last ?? ""
    return (try? RelativePath.validate(name: last.utf8)) == nil ? "download" : String(last)
  }

  /// Runs `work` on the blocking threads, and turns any error but cancellation into a `NearbyError` that
  /// names `source`.
  private static func explainingFailure<Value: Sendable>(
    fetching source: String, _ work: @Sendable () async throws -> Value
  ) async throws -> Value {
    do {
      return try await onBlockingThreads(work)
    } catch let error where !(error is CancellationError) {
      var code: NearbyError.Code = .sourceUnreadable
      if let systemError = error as? SystemError { code = systemError.isOutOfSpace ? .noSpace : .storage }
      throw NearbyError(code, "cannot fetch \(source): \(error)")
    }
  }
}
