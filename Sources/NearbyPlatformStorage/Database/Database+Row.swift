/// A value that can be bound to a `?` placeholder in an SQL statement.
package protocol DatabaseValue: Sendable {
  var cell: Database.Cell { get }
}

extension Database {
  /// One SQLite value, either bound to a statement or read from a row.
  package enum Cell: Sendable {
    case null
    case integer(Int64)
    case text(String)
    case blob([UInt8])
  }

  /// One row of a query's result. Columns are numbered from 0. An accessor returns nil for a column that is
  /// null, absent or of another type.
  package struct Row: Sendable {
    let cells: [Cell]

    package func integer(_ column: Int) -> Int64? {
      if case .integer(let value) = cell(column) { value } else { nil }
    }

    package func text(_ column: Int) -> String? {
      if case .text(let value) = cell(column) { value } else { nil }
    }

    package func blob(_ column: Int) -> [UInt8]? {
      if case .blob(let value) = cell(column) { value } else { nil }
    }

    private func cell(_ column: Int) -> Cell { cells.indices.contains(column) ? cells[column] : .null }
  }
}

extension Int64: DatabaseValue { package var cell: Database.Cell { .integer(self) } }
extension Int: DatabaseValue { package var cell: Database.Cell { .integer(Int64(self)) } }
extension Bool: DatabaseValue { package var cell: Database.Cell { .integer(self ? 1 : 0) } }
extension String: DatabaseValue { package var cell: Database.Cell { .text(self) } }
extension [UInt8]: DatabaseValue { package var cell: Database.Cell { .blob(self) } }
extension Optional: DatabaseValue where Wrapped: DatabaseValue {
  package var cell: Database.Cell { self?.cell ?? .null }
}
