// A sortable table of any length. It is one stop for Tab; the arrow keys move within it.
import type { ComponentChildren } from "preact";
import { useId, useMemo, useState } from "preact/hooks";
import { go } from "../data/route";
import { useSameItems } from "./same_items";
import { useWindow } from "./window";

// As in styles/grid.css.
const HEAD_HEIGHT = 44;
const ROW_HEIGHTS = { usual: 44, tall: 58 };

export interface Column<Item> {
  title: string;
  /** In pixels. Columns without one share the rest. */
  width?: number;
  leastWidth?: number;
  isNumeric?: boolean;
  /** It holds sentences, and takes up to three lines. */
  wraps?: boolean;
  cell: (item: Item) => ComponentChildren;
  /** Items without one come last, whichever the direction. */
  order?: (item: Item) => Rank;
}

export interface Order {
  by: string;
  isDescending?: boolean;
}

interface GridProps<Item> {
  label: string;
  items: readonly Item[];
  columns: Column<Item>[];
  order: Order;
  keyOf: (item: Item) => string;
  nameOf: (item: Item) => string;
  addressOf: (item: Item) => string;
  selection?: { keys: ReadonlySet<string>; set: (keys: Set<string>) => void };
  /** Called with the item under the pointer or the keyboard's cursor. */
  onPoint?: (item?: Item) => void;
  empty?: ComponentChildren;
}

const collator = new Intl.Collator("en", { numeric: true });

type Rank = string | number | undefined;

function compare(a: Rank, b: Rank, isDescending?: boolean): number {
  if (a === b) return 0;
  if (a === undefined || b === undefined) return a === undefined ? 1 : -1;
  const difference = typeof a === "number" && typeof b === "number" ? a - b : collator.compare(`${a}`, `${b}`);
  return isDescending ? -difference : difference;
}

/** Sorts again only when a rank or a name has changed. */
function useSorted<Item>({ items, columns, nameOf }: GridProps<Item>, { by, isDescending }: Order): Item[] {
  const rankOf = columns.find((column) => column.title === by)?.order;
  const ranks = useSameItems(items.map((item) => rankOf?.(item)));
  const names = useSameItems(items.map(nameOf));
  const order = useMemo(
    () => [...ranks.keys()].sort((a, b) => compare(ranks[a], ranks[b], isDescending) || compare(names[a], names[b])),
    [ranks, names, isDescending],
  );
  return order.map((index) => items[index] as Item);
}

function Head<Item>({
  column,
  order,
  setOrder,
}: {
  column: Column<Item>;
  order: Order;
  setOrder: (order: Order) => void;
}) {
  const isSorted = order.by === column.title;
  const sort = () => setOrder({ by: column.title, isDescending: isSorted && !order.isDescending });
  return (
    <th
      class={column.isNumeric ? "numeric" : undefined}
      style={{ width: column.width && `${column.width}px` }}
      aria-sort={isSorted ? (order.isDescending ? "descending" : "ascending") : undefined}
    >
      {column.order ? (
        <button type="button" onClick={sort}>
          {column.title}
        </button>
      ) : (
        column.title
      )}
    </th>
  );
}

export function Grid<Item>(props: GridProps<Item>) {
  const { columns, keyOf, selection, onPoint } = props;
  const id = useId();
  const [order, setOrder] = useState(props.order);
  const [cursorKey, setCursorKey] = useState<string>();
  const items = useSorted(props, order);
  const size = columns.some((column) => column.wraps) ? "tall" : "usual";
  const rowHeight = ROW_HEIGHTS[size];
  const { scroller, rowsInSight, indexes, above, below } = useWindow<HTMLDivElement>(items.length, rowHeight);
  const cursor = Math.max(
    items.findIndex((item) => keyOf(item) === cursorKey),
    0,
  );

  const isSelected = (item: Item) => selection?.keys.has(keyOf(item)) ?? false;
  const select = (chosen: readonly Item[], wanted: boolean) => {
    const keys = new Set(selection?.keys);
    for (const item of chosen) wanted ? keys.add(keyOf(item)) : keys.delete(keyOf(item));
    selection?.set(keys);
  };

  const moveTo = (wanted: number) => {
    const index = Math.max(Math.min(wanted, items.length - 1), 0);
    const [item, element] = [items[index], scroller.current];
    if (!item || !element) return;
    setCursorKey(keyOf(item));
    onPoint?.(item);
    const lowest = HEAD_HEIGHT + (index + 1) * rowHeight - element.clientHeight;
    element.scrollTop = Math.min(Math.max(element.scrollTop, lowest), index * rowHeight);
  };

  const onKeyDown = (event: KeyboardEvent) => {
    const item = items[cursor];
    if (!item || event.target !== event.currentTarget || event.ctrlKey || event.metaKey || event.altKey) return;
    const page = Math.max(rowsInSight - 3, 1);
    const steps: Record<string, number> = {
      ArrowDown: 1,
      j: 1,
      ArrowUp: -1,
      k: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const step = steps[event.key];
    if (step) moveTo(cursor + step);
    else if (event.key === "Enter") go(props.addressOf(item));
    else if (event.key === " " || event.key === "x") select([item], !isSelected(item));
    else return;
    event.preventDefault();
  };

  const row = (item: Item, index: number) => (
    <tr
      key={keyOf(item)}
      id={`${id}-${index}`}
      class={index === cursor ? "cursor" : undefined}
      aria-rowindex={index + 2}
      aria-selected={selection && isSelected(item)}
      onPointerEnter={() => onPoint?.(item)}
      onPointerLeave={() => onPoint?.()}
      onPointerDown={() => setCursorKey(keyOf(item))}
    >
      {selection && (
        <td class="check">
          <input
            type="checkbox"
            tabIndex={-1}
            aria-label={`Select ${props.nameOf(item)}`}
            checked={isSelected(item)}
            onChange={() => select([item], !isSelected(item))}
          />
        </td>
      )}
      {columns.map((column) => (
        <td key={column.title} class={column.isNumeric ? "numeric" : undefined}>
          {column.wraps ? <div class="lines">{column.cell(item)}</div> : column.cell(item)}
        </td>
      ))}
    </tr>
  );

  const areAllSelected = items.length > 0 && items.every(isSelected);
  const leastWidth = columns.reduce((total, column) => total + (column.width ?? column.leastWidth ?? 150), 40);
  return (
    <div class={`grid ${size}`} ref={scroller}>
      <table
        // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: ARIA allows it, and it is how a grid is made
        role="grid"
        tabIndex={0}
        style={{ minWidth: `${leastWidth}px` }}
        aria-label={props.label}
        aria-rowcount={items.length + 1}
        aria-multiselectable={selection && true}
        aria-activedescendant={indexes.includes(cursor) ? `${id}-${cursor}` : undefined}
        onKeyDown={onKeyDown}
        onBlur={() => onPoint?.()}
      >
        <thead>
          <tr aria-rowindex={1}>
            {selection && (
              <th class="check">
                <input
                  type="checkbox"
                  aria-label="Select all"
                  checked={areAllSelected}
                  onChange={() => select(items, !areAllSelected)}
                />
              </th>
            )}
            {columns.map((column) => (
              <Head key={column.title} column={column} order={order} setOrder={setOrder} />
            ))}
          </tr>
        </thead>
        <tbody class="spacer" style={{ height: above }} />
        <tbody>{indexes.map((index) => row(items[index] as Item, index))}</tbody>
        <tbody class="spacer" style={{ height: below }} />
      </table>
      {items.length === 0 && props.empty}
    </div>
  );
}

/** For a grid's first column. Enter follows it, so it is no stop for Tab. */
export function Name({ address, name, note }: { address: string; name: string; note?: string }) {
  return (
    <a class="name" href={address} tabIndex={-1} title={name}>
      <span>{name}</span>
      {note && <small title={note}>{note}</small>}
    </a>
  );
}
