/// The result of `ferry reload`: which settings changed, and whether each change took effect. A service sends
/// it over the control socket, and the command prints it.
package struct ReloadReport: Sendable, Codable, Equatable {
  /// The keys whose values changed and are in force.
  package var applied: [String] = []
  /// The new value of each key in `applied`, as JSON text.
  package var values: [String: String] = [:]
  /// The keys whose values changed but take effect only after a restart.
  package var needRestart: [String] = []
  /// The keys whose value in the file is overridden by a flag or a variable of the service.
  package var overridden: [String] = []

  package init() {}

  /// Adds the report of another service of the same home, without listing any key twice.
  package mutating func merge(_ other: ReloadReport) {
    values.merge(other.values) { first, _ in first }
    for list in [\ReloadReport.applied, \.needRestart, \.overridden] {
      let known: [String] = self[keyPath: list]
      self[keyPath: list] += other[keyPath: list].filter { !known.contains($0) }
    }
  }

  package var json: JSONObject { ["applied": applied, "needRestart": needRestart, "overridden": overridden] }
}
